"""Renders the install manifests."""
