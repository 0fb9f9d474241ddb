"""How each language's tests are written and run. A module has one `LANGUAGE`."""
