"""The names of our annotations."""

PREFIX = "gpu-policy/"
MODELS = PREFIX + "models"
EXCLUDE = PREFIX + "exclude-models"
PREFER = PREFIX + "prefer-models"
MIN_MEMORY = PREFIX + "min-gpu-memory"
KEYS = (MODELS, EXCLUDE, PREFER, MIN_MEMORY)  # those that an author writes
APPLIED = PREFIX + "applied"
