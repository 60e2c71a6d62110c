import { type ErrorCode, KeelsonError } from './errors.ts';
import { suggest } from './suggest.ts';

/** Every name of `Options`, so that the compiler notices one that is left out. */
export type OptionNames<Options> = Readonly<Record<keyof Options, true>>;

/**
 * Refuses an option that `caller` does not have. Workflow files are loaded with no type check, and a
 * mistyped `irreversible` or `budget` would otherwise switch a safeguard off without a word.
 */
export function checkOptions<Options extends object>(
  caller: string,
  options: Options,
  names: NoInfer<OptionNames<Options>>,
  code: ErrorCode = 'invalid_workflow',
): void {
  if (typeof options !== 'object' || options === null) {
    throw new KeelsonError(code, `${caller}: its options must be an object.`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(names, name)) continue;
    throw new KeelsonError(
      code,
      `${caller}: "${name}" is not an option. ${suggest(name, Object.keys(names))}`,
    );
  }
}
