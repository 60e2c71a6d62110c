// How a run's state is stored: as the change from one revision to the next. format.ts has the grammar.
export { patch } from './apply.ts';
export { diff } from './diff.ts';
export { diffPooled } from './pool.ts';
