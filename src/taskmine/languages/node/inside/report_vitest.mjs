// Vitest 3 and later report each file as it ends. Earlier versions report them all at the end.
import report from './report.cjs';

const errorsOf = (task) => {
  const { errors, error } = task.result || {};
  return (errors || (error ? [error] : [])).map(report.describe).join('\n');
};

function walk(file, suite, names) {
  for (const task of suite.tasks) {
    if (task.tasks) {
      walk(file, task, [...names, task.name]);
    } else {
      const outcome = { pass: 'passed', fail: 'failed' }[task.result && task.result.state] || 'skipped';
      report.test(file, [...names, task.name], outcome, errorsOf(task) || errorsOf(suite));
    }
  }
}

export default class {
  reported = new Set();

  file(task) {
    if (this.reported.has(task.id)) return;
    this.reported.add(task.id);
    walk(task.filepath, task, task.projectName ? [task.projectName] : []);
    if (errorsOf(task)) report.broken(task.filepath, errorsOf(task));
    report.done(task.filepath);
  }

  onTestModuleQueued(module) {
    report.begin(module.moduleId);
  }

  onTaskUpdate() {
    report.alive();
  }

  onTestModuleEnd(module) {
    this.file(module.task);
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  onFinished(files = []) {
    files.forEach((task) => this.file(task));
    if (files.length) report.end();
  }
}
