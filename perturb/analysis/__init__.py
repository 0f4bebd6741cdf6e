"""Works out which names a repository defines, where each one is used, and which names belong to other libraries."""
