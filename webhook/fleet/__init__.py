"""Holds what is known of a cluster's nodes, indexed so that a verdict costs the same for 20 nodes as for 5,000."""
