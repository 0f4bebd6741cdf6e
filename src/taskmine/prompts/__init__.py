"""Drafting and checking tasks' prompts, and working out what each prompt must say and must not give away."""
