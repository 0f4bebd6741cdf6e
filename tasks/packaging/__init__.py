"""Writing a task's folder, and leaving out of it whatever an agent must not see."""
