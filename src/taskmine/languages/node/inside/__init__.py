"""Programs that install and test a Node.js project inside a sandbox. Each needs only Python 3.6."""
