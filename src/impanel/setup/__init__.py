"""Setting a repository up: its jury.toml, its CI workflow, and checks of the installation."""
