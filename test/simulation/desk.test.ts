import { afterEach, expect, test, vi } from 'vitest';
import { Deliveries } from '../../src/engine/local/deliveries.ts';
import { simulateDesk } from './desk.ts';

const planted = vi.hoisted(() => ({ distort: undefined }));

vi.mock('../../src/kernel/advance.ts', async (load) => {
  const { advance } = await load();
  return {
    advance: (workflow, run, input, env) =>
      advance(workflow, run, planted.distort?.(input, run) ?? input, env),
  };
});

afterEach(() => {
  planted.distort = undefined;
  vi.restoreAllMocks();
});

test('no promise is broken by runs that share turns, keys and spend', async () => {
  const happened = new Set();
  for (let seed = 0; seed < 16; seed++) {
    const { violations, counts } = await simulateDesk(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    for (const what of Object.keys(counts)) happened.add(what);
  }
  const waits = ['waits for turn', 'waits for once', 'waits for spend'];
  const ends = [
    'already_applied',
    'budget_exceeded',
    'approval.signed',
    'event.received',
    'effect.settled',
    'run.retried',
  ];
  expect([...waits, ...ends, 'takeover', 'late commit'].filter((what) => !happened.has(what))).toEqual([]);
});

/** The store gets each commit with these fields replaced. */
const inCommits = (change) => () => ({
  tamper: (store) => ({
    ...store,
    commit: (commits) => store.commit(commits.map((each) => ({ ...each, ...change(each) }))),
  }),
});
const inClaims = (kind, change) =>
  inCommits(({ claims, summary }) => ({
    claims: claims?.flatMap((claim) => (claim.quota.includes(`"${kind}"`) ? change(claim, summary) : claim)),
  }));
const afterCrash = ({ patch }) => patch.includes('step.interrupted');

test.each([
  [
    'a turn is given up while its run waits for a person',
    'turns',
    inCommits(({ claims = [], opened, summary }) => ({
      claims:
        opened.length > 0
          ? [
              ...claims,
              {
                type: 'release',
                id: 'turn.2',
                quota: JSON.stringify(['turn', summary.tenant, 'desk', summary.labels[0]]),
                used: 0,
              },
            ]
          : claims,
    })),
  ],
  [
    'a cancelled run keeps its turn',
    'progress|leak',
    inClaims('turn', (claim, { error }) => (error?.code === 'cancelled' ? [] : claim)),
  ],
  [
    'a crash frees a once key',
    'once',
    inCommits((commit) => ({
      claims: commit.claims?.map((claim) =>
        claim.quota.includes('"once"') && afterCrash(commit) ? { ...claim, used: 0 } : claim,
      ),
    })),
  ],
  ['calls in flight reserve no spend', 'spend', inClaims('spend', (claim) => ({ ...claim, amount: 1 }))],
  [
    'one person can sign twice',
    'signatures',
    () => {
      planted.distort = (input, run) =>
        input.type === 'decision' && input.by !== 'sam' ? { ...input, by: `${input.by} ${run.seq}` } : input;
    },
  ],
  [
    'a commit does not record the event that it takes',
    'taken once',
    inCommits(() => ({ delivered: undefined })),
  ],
  [
    'held events are never offered to a run',
    'progress',
    () => {
      vi.spyOn(Deliveries.prototype, 'offerTo').mockResolvedValue();
      vi.spyOn(Deliveries.prototype, 'startSweeps').mockReturnValue();
    },
  ],
])('it is caught when %s', async (_, promise, plant) => {
  const options = plant();
  const broken = [];
  const caught = new RegExp(`^(${promise}):`, 'm');
  for (let seed = 0; seed < 200 && !caught.test(broken.join('\n')); seed++)
    broken.push(...(await simulateDesk(seed, options)).violations);
  expect(broken.join('\n')).toMatch(caught);
});
