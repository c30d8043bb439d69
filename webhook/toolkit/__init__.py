"""What the commands work out, apart from how they print it. All of it goes through the one engine."""
