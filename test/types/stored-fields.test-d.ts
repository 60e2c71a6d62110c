import { test } from 'vitest';
import type { Claim } from '../../src/core/claims.ts';
import type { ItemsTaint, Origin, OriginPart, SeenValue } from '../../src/kernel/provenance/taint.ts';
import type {
  Frame,
  Grant,
  Invocation,
  Job,
  ModelWork,
  Position,
  RunState,
  StoredFailure,
  Task,
} from '../../src/kernel/state.ts';

type Words<Text> = Text extends `${infer Word} ${infer Rest}` ? Word | Words<Rest> : Text;

/** Compiles only if the type has each of the fields named. */
declare function fieldsOf<Type>(): <const Names extends string>(
  names: Words<Names> extends keyof Type ? Names : { missing: Exclude<Words<Names>, keyof Type> },
) => void;

// No database of test/formats holds every field. One that was renamed would be lost from stored runs, with no error.
test('a run still has each field that format 2 stores', () => {
  fieldsOf<RunState>()('id workflow key fingerprint tenant startedBy forkedFrom forkedBy repeatEffects');
  fieldsOf<RunState>()('family labels computedLabels version chart input offline batch scheduledAt');
  fieldsOf<RunState>()('createdAt updatedAt counter seq frames invocations tasks accepts limits usage');
  fieldsOf<RunState>()('steps time grants evidence uncovered failures unseen origins trackedTo eventKeys');
  fieldsOf<RunState>()('decisions deciders overdue turn retriedAt cancelled stranded stopped output');
  fieldsOf<RunState>()('ended');
  fieldsOf<Position>()('active history context');
  fieldsOf<Frame>()('id route item lineage position taint seenValues version invoked ended timers');
  fieldsOf<Frame>()('fired visits tagged');
  fieldsOf<Invocation>()('id frame route within step kind parent input taint items admitted startedAt');
  fieldsOf<Invocation>()('memory tasks retries deadline pausedAt granted attempted once followsGrant');
  fieldsOf<Invocation>()('abandoned logged models');
  fieldsOf<Task>()('id owner slot command status createdAt crashes effect repeats reserved first');
  fieldsOf<Task>()('batch queued claims refused failures result');
  fieldsOf<Invocation>()('hadEffect');
  fieldsOf<Grant>()('frame covers value asked replaced usedBelow used fields by');
  fieldsOf<ModelWork>()('lineage after models chose');
  fieldsOf<StoredFailure>()('lineage after gate attempt');
  fieldsOf<Origin>()('from models id sources seen');
  fieldsOf<OriginPart>()('origin path');
  fieldsOf<ItemsTaint>()('unseen');
  fieldsOf<SeenValue>()('key sources paths');
  fieldsOf<Claim>()('id quota amount limit granted');
  fieldsOf<NonNullable<RunState['stopped']>>()('error pending awaitsTurn');
  fieldsOf<NonNullable<RunState['family']>>()('quota won repeats');
  fieldsOf<NonNullable<Frame['tagged']>>()('tag state failure');
  fieldsOf<NonNullable<Invocation['once']>>()('key quota used');
  fieldsOf<NonNullable<Task['batch']>>()('sent id pollAt');
  fieldsOf<Extract<Job, { type: 'begin' }>>()('invocation doubted output');
  // @ts-expect-error
  fieldsOf<Task>()('id renamed');
});
