import documentIntake from '../../machines/document-intake.ts';
import fixUntilGreen from '../../machines/fix-until-green.ts';
import morningMail from '../../machines/morning-mail.ts';
import researchBrief from '../../machines/research-brief.ts';
import weeklyReview from '../../machines/weekly-review.ts';
import { validOutput } from '../../src/core/function-step.ts';
import { failed, succeeded } from '../../src/core/step.ts';
import { outputsOf } from '../../src/explore/samples/outcomes.ts';
import { readClues } from '../../src/explore/samples/clues.ts';
import { samplesOf } from '../../src/explore/samples/from-schema.ts';
import { isLeaf, standIn, withSteps } from '../../src/explore/moves/replay.ts';

/** A workflow of machines/ with its own chart, schemas and approvals. Files are not deterministic, so its steps give samples. */
function subjectOf(original) {
  const clues = readClues(original);
  const simulated = (step, name) => {
    const { approval, effect, gate, output } = step.traits;
    if (approval) return standIn(step, (input, _, ctx) => succeeded(ctx.deps.world.autoApproves(input, ctx)));
    const kind = effect ? (effect.idempotent ? 'idempotent' : 'once') : 'code';
    const irreversible = effect?.irreversible && !effect.unattended;
    const outputs = outputsOf(step.traits, name, clues).values;
    return standIn(step, async (input, _, ctx) => {
      const { world } = ctx.deps;
      const value = await world.work({ kind, irreversible, outputs, visit: ctx.idempotencyKey }, input, ctx);
      return gate && !world.passes(input, ctx)
        ? failed('check_failed', 'It did not pass.')
        : validOutput(output, value);
    });
  };
  const workflow = withSteps(original, (step, name) => (isLeaf(step) ? simulated(step, name) : step));
  const [input] = samplesOf(original.input, original.samples, 'input', clues).values;
  return { workflow: () => workflow, input: () => input };
}

export const OWN = [documentIntake, fixUntilGreen, morningMail, researchBrief, weeklyReview].map(subjectOf);
