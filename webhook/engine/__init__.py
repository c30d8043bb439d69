"""Pod + policy + fleet -> findings + patch. Pure: the webhook and every command share it."""
