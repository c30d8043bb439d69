"""Commands and output formats. Each command is imported only when it runs, so that `check` starts quickly."""
