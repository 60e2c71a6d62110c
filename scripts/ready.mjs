// Lets `npm start`, `npm test` and `npm pack` work alone on a fresh clone: installs if needed, then builds.
import { execSync } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installed = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

// The compiler leaves the output of deleted sources behind, and a package must not carry it.
const packing = process.env.npm_lifecycle_event === 'prepack';
if (packing) rmSync('dist', { recursive: true, force: true });

// Standard output is left to the command that follows, as in `npm pack --json`.
const run = (command) => execSync(command, { stdio: ['inherit', process.stderr, 'inherit'] });

// `npm ci` and `npm pack` both build, through the prepare script. The build needs the development
// packages under NODE_ENV=production too, and `npm pack --dry-run` hands its flag down.
if (!installed) run('npm ci --include=dev --no-dry-run');
else if (!packing) run('npm run --silent build');
