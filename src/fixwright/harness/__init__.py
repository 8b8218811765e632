"""The plan-execute loop that every agent runs, with its budgets, hooks and memory."""
