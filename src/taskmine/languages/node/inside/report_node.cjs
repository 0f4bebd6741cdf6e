// For node:test, in a process that runs one file. Its events come in the order of declaration.
'use strict';
const report = require('./report.cjs');

const file = process.env.TASKMINE_FILE;

module.exports = async function* (events) {
  const names = [];
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      names.splice(data.nesting, Infinity, data.name);
    } else if ((type === 'test:pass' || type === 'test:fail') && data.details.type !== 'suite') {
      const { error } = data.details;
      const outcome = 'skip' in data || 'todo' in data ? 'skipped' : type === 'test:pass' ? 'passed' : 'failed';
      report.test(file, [...names.slice(0, data.nesting), data.name], outcome, report.describe(error && (error.cause || error)));
    }
  }
  report.done(file);
};
