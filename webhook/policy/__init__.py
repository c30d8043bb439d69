"""The policy's types and loader, and the catalogue of cards, labels and resources."""
