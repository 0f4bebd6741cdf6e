"""The agents that attempt tasks, their budgets and traces, and the clients through which they call models."""
