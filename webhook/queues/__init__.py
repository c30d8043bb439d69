"""The queues of Kueue, Volcano and KAI: the most that each can ever admit, in an empty cluster."""
