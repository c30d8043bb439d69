"""Describes whatever can add nodes as node groups. Each autoscaler has one file or folder."""
