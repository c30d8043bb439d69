"""Answers the questions that commands put to the engine, beyond the verdict on one object."""
