// How a run's state is stored: as the change from one revision to the next. patch/format.ts has the grammar.
export { patch } from './patch/apply.ts';
export { diff } from './patch/diff.ts';
