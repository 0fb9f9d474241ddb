"""One review: its settings, its inputs, its session and its result."""
