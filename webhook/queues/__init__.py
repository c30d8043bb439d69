"""Works out the most that a queue of Kueue, Volcano or KAI can ever admit, in an empty cluster."""
