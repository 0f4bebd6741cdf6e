'use strict';
const report = require('./report.cjs');

module.exports = class {
  onTestStart(suite) {
    report.begin(suite.path);
  }

  onTestCaseResult() {
    report.alive();
  }

  onTestResult(suite, result) {
    for (const test of result.testResults) {
      const outcome = test.status === 'passed' || test.status === 'failed' ? test.status : 'skipped';
      report.test(suite.path, [...test.ancestorTitles, test.title], outcome, test.failureMessages.join('\n'));
    }
    if (result.testExecError) report.broken(suite.path, result.failureMessage || report.describe(result.testExecError));
    report.done(suite.path);
  }

  onRunComplete() {
    report.end();
  }

  getLastError() {}
};
