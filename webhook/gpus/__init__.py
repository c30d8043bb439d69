"""Describes cards, GPU resources and the schemes that share a card. It knows nothing of rules."""
