"""What a task set needs to know of twins: their record, and how one follows its original."""
