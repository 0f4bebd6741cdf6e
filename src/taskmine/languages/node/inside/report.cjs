// What the reporters share: the events that run_node.py reads. A test's `names` are its suites' titles and its own.
'use strict';
const { appendFileSync } = require('fs');
const { stringify } = JSON; // tests patch these

const emit = (event) => appendFileSync('/tmp/taskmine-events', stringify(event) + '\n');

// Code under test may parse the command line, which is ours once the runner has read it.
process.argv.splice(2);

exports.describe = (error) => (error && error.message ? `${error.name || 'Error'}: ${error.message}` : String(error || ''));
exports.alive = () => emit({ kind: 'alive' });
exports.begin = (file) => emit({ kind: 'begin', file });
exports.test = (file, names, outcome, message) => emit({ kind: 'test', file, names, outcome, message });
exports.broken = (file, message) => emit({ kind: 'broken', file, message });
exports.done = (file) => emit({ kind: 'done', file });
exports.end = () => emit({ kind: 'end' });
