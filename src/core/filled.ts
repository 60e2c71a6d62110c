/**
 * Tells the type checker that earlier states have set a context's optional fields, which it cannot see.
 * Nothing is taken on trust: the step's schema checks them in a run, and `keelson check` on every path.
 *
 * @example
 * ```ts
 * import { filled } from 'keelson';
 *
 * // An earlier state has set `questions`.
 * type Context = { topic: string; questions?: string[] };
 *
 * const input = ({ context }: { context: Context }) =>
 *   filled(context).questions.map((question) => ({ question }));
 * ```
 */
export function filled<Context extends object>(context: Context): Required<Context> {
  return context as Required<Context>;
}
