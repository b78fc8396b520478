"""From what the user asks for to the task, learner and network that carry it out."""
