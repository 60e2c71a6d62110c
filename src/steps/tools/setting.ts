import type { StepContext } from '../../core/step.ts';
import type { ToolContext } from './tool.ts';

/** A value, or a function of the agent's input and context that gives it. */
export type Setting<Value, StepInput> =
  | Value
  | ((input: StepInput, ctx: StepContext) => Value | Promise<Value>);

export async function readSetting<Value extends string | object, StepInput>(
  setting: Setting<Value, StepInput>,
  ctx: ToolContext<StepInput>,
): Promise<Value> {
  return typeof setting === 'function' ? setting(ctx.input, ctx) : setting;
}
