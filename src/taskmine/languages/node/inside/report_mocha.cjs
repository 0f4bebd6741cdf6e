'use strict';
const path = require('path');
const report = require('./report.cjs');
const { wanted, unwanted } = require('./files.json');

const { exit } = process; // tests patch it
const library = require(require.resolve('mocha', { paths: [process.cwd()] }));
const { prototype } = library.Mocha || library.default || library;

// Mocha loads whatever its settings name, and stops at the first file that does not load. Helpers must still be loaded.
const chosen = (files) => [...files.filter((file) => ![...wanted, ...unwanted].includes(path.resolve(file))), ...wanted];
const broken = (file, error) => report.broken(path.resolve(file), (error && error.stack) || String(error));
const { loadFiles, loadFilesAsync } = prototype;

prototype.loadFiles = function () {
  for (const file of chosen(this.files)) {
    this.files = [file];
    report.begin(path.resolve(file));
    try {
      loadFiles.call(this);
    } catch (error) {
      broken(file, error);
    }
  }
};

if (loadFilesAsync) {
  prototype.loadFilesAsync = async function (options) {
    for (const file of chosen(this.files)) {
      this.files = [file];
      report.begin(path.resolve(file));
      await loadFilesAsync.call(this, options).catch((error) => broken(file, error));
    }
  };
}

function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

module.exports = function (runner) {
  const results = new Map();
  const pending = new Map();
  const hookErrors = new Map();

  // A file is reported once all its tests have ended, in the order of their declaration, so that one which a failed
  // hook kept from running still takes its number among tests of the same name.
  const flush = (file) => {
    for (const test of pending.get(file) || []) {
      const [outcome, message] = results.get(test.declared) || ['error', hookErrors.get(file) || 'it never ran'];
      report.test(file, test.names, outcome, message);
    }
    pending.delete(file);
    report.done(file);
  };
  const titles = (part) => (part.parent ? [...titles(part.parent), part.title] : []);
  const keyOf = (test) => (test.retriedTest && test.retriedTest()) || test;
  const note = (test, outcome, error) => {
    if (!results.has(keyOf(test)) || outcome === 'failed') results.set(keyOf(test), [outcome, report.describe(error)]);
  };

  runner.on('start', () => {
    neverBail(runner.suite);
    runner.suite.eachTest((test) => {
      const file = path.resolve(test.file || '');
      if (!pending.has(file)) pending.set(file, []);
      pending.get(file).push({ declared: test, names: titles(test) });
    });
  });
  runner.on('suite', (suite) => suite.file && report.begin(path.resolve(suite.file)));
  runner.on('test', (test) => report.begin(path.resolve(test.file || '')));
  runner.on('pass', (test) => note(test, 'passed'));
  runner.on('pending', (test) => note(test, 'skipped'));
  runner.on('fail', (runnable, error) => {
    const test = runnable.type === 'hook' ? /each" hook/.test(runnable.title) && runnable.ctx.currentTest : runnable;
    if (test) note(test, 'failed', error);
    if (runnable.type === 'hook') hookErrors.set(path.resolve(runnable.file || ''), report.describe(error));
  });
  runner.on('suite end', (suite) => {
    const file = path.resolve(suite.file || '');
    if (suite.parent === runner.suite && (pending.get(file) || []).every((test) => results.has(test.declared))) flush(file);
  });
  runner.on('end', () => {
    [...pending.keys()].forEach(flush);
    report.end();
    exit(0); // whatever the tests left open
  });
};
