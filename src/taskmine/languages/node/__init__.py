"""JavaScript and TypeScript: npm, pnpm and yarn for environments; Jest, Vitest, Mocha and node:test for tests."""
