"""What a shell command would touch, found by parsing it. Nothing is run."""
