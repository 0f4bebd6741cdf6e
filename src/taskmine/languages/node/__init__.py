"""Support for JavaScript and TypeScript: npm, pnpm or yarn, and tests run by Jest, Vitest, Mocha or node:test."""
