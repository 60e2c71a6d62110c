import { auditSlots } from './audit-queues.ts';
import { MAX_TOKENS, MODEL, PRICES } from './charts.ts';
import { wordsOfAnswer } from './model-values.ts';

const FATES = ['good', 'good', 'good', 'good', 'tool', 'nonsense', 'overloaded', 'cut', 'rejected'];

/** What one process's steps reach as `deps.world`, and its model. Both are slow and fail at random, less often if `gentle`. */
export function worldOf(process, { time, ledger, dice, gentle }) {
  const { below, chance, pick } = dice;
  const goesWrong = (odds) => chance(gentle ? odds / 4 : odds);
  const duration = () => (chance(0.2) ? below(9000) : below(300));

  /** Ends with `finish()` after a while. Half of all steps heed their signal. */
  function lasting(execution, ms, signal, finish) {
    execution.signal = signal;
    auditSlots(ledger, process);
    return new Promise((resolve, reject) => {
      const end = () => {
        execution.ended = true;
        finish(resolve, reject);
      };
      const cancel = ms < Infinity && time.after(ms, end, process);
      if (chance(0.5)) return;
      signal.addEventListener('abort', () => {
        if (process.dead) return;
        if (cancel) cancel();
        reject(new Error('aborted'));
      });
    });
  }

  function work(step, input, { runId, idempotencyKey: key, signal }) {
    const { kind, irreversible, bound, timeout, outputs, gives, visit = input.id } = step;
    const execution = ledger.begin({ process, runId, key, kind, visit, input, irreversible, bound });
    execution.output = outputs ? pick(outputs) : { receipt: execution.receipt, ...gives(input) };
    const ms = duration();
    execution.span = [time.elapsed, time.elapsed + ms];
    const [throws, nonsense, hangs] = [goesWrong(0.12), goesWrong(0.04), timeout && goesWrong(0.08)];
    if (execution.effect && !throws) {
      // A request that has left the process arrives, whatever becomes of the process.
      const sender = chance(0.5) ? process : undefined;
      execution.mayApply = () => !execution.applied && !sender?.dead;
      time.after(below(ms), () => ledger.apply(execution), sender);
    }
    return lasting(execution, hangs ? Infinity : ms, signal, (resolve, reject) => {
      execution.threw = throws;
      if (throws) reject(new Error('It failed.'));
      else resolve(nonsense ? 'nonsense' : execution.output);
    });
  }

  function call({ model, system, messages, tools }, { signal }) {
    const [runId, key, ...shown] = messages[0].content[0].text.split(' ');
    const execution = ledger.begin({ process, runId, key, kind: 'model' });
    const fate = gentle && chance(0.75) ? 'good' : pick(FATES);
    const billed = fate !== 'overloaded' && fate !== 'rejected';
    const output = billed ? pick([MAX_TOKENS, MAX_TOKENS, 100]) : 0;
    const tokens = { input: billed ? 900 : 0, output, cacheRead: 0, cacheWrite: 0 };
    // The provider bills a call whether or not anyone is left to hear the answer.
    execution.tokens = tokens.input + output;
    execution.usd = (tokens.input * PRICES[MODEL].input + output * PRICES[MODEL].output) / 1e6;

    const answer = (part, stop = 'end') => ({ type: 'answer', model, content: [part], stop, tokens });
    const { receipt } = execution;
    const judges = system?.includes('Criteria:');
    const pass = judges && !goesWrong(0.2);
    // A verdict that fails has no receipt, because a retry of its run rightly asks again.
    const value = judges
      ? { verdicts: [{ reason: pass ? receipt : 'It is wrong.', pass }] }
      : { receipt, ...wordsOfAnswer(ledger.executions.length) };
    const good = answer({ type: 'text', text: JSON.stringify(value) });
    const result = {
      good,
      tool: tools?.length
        ? answer({ type: 'toolCall', id: 'c', name: 'look', input: {} }, 'toolCalls')
        : good,
      nonsense: answer({ type: 'text', text: '{}' }),
      overloaded: { type: 'unavailable', message: 'Overloaded.', status: 529, tokens },
      cut: { type: 'unavailable', message: 'The connection broke.' },
      rejected: { type: 'rejected', message: 'Bad request.', status: 400, tokens },
    }[fate];
    const ms = duration();
    execution.span = [time.elapsed, time.elapsed + ms];
    return lasting(execution, ms, signal, (resolve) => {
      // Every word is by `MODEL`, which cannot vouch for itself.
      if (pass && result === good && model !== MODEL) ledger.see(runId, shown);
      resolve(result);
    });
  }

  function passes(read, { runId }) {
    const pass = chance(gentle ? 0.95 : 0.8);
    if (pass) ledger.see(runId, read);
    return pass;
  }

  function autoApproves(value, { runId }) {
    const yes = chance(0.5);
    if (yes) ledger.approve(runId, value);
    return yes;
  }

  const hook = (nameOf) => async (subject) => {
    await time.sleep(below(200), process);
    if (chance(0.1)) throw new Error('The hook failed.');
    ledger.hooks.add(nameOf(subject));
  };

  return {
    deps: { world: { work, autoApproves, passes } },
    model: { call },
    onApproval: hook(({ id }) => `approval ${id}`),
    onEnd: hook(({ id }) => `end ${id}`),
  };
}
