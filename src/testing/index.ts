export { testPaths } from './test-paths.ts';
export type { PathsOptions } from './run-paths.ts';
export type { Path } from '../explore/types.ts';
export { testRun, type TestRun, type TestRunOptions } from './test-run.ts';
export { fails, pending, sequence, type StandIn } from './stand-ins.ts';
export { type Reply, type ScriptedModel, scriptedModel } from './scripted-model.ts';
export { type FakeClock, fakeClock } from './fake-clock.ts';
