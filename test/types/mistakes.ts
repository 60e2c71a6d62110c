// Each `createMachine` has one mistake. The comment above it is what the compiler must say of it.
import { chart, effect } from 'keelson';
import { z } from 'zod';

const Refund = z.object({ cents: z.int() });
const pay = effect({ input: Refund, output: z.void(), run: () => {} });
const wire = effect({ input: Refund.extend({ iban: z.string() }), output: z.void(), run: () => {} });
const { createMachine } = chart({
  input: Refund,
  events: { paid: z.object({}) },
  actors: { pay, wire },
  guards: { isLarge: ({ context }) => context.cents > 100 },
});

// Type '"pai"' is not assignable to type '"pay" | "wire"
createMachine({ invoke: { src: 'pai' } });
// Property 'cent' does not exist on type '{ cents: number; }'. Did you mean 'cents'?
createMachine({ always: { guard: ({ context }) => context.cent === 0 } });
// Did you mean '"isLarge"'?
createMachine({ always: { guard: 'isLarg' } });
// 'payed' does not exist in type 'TransitionsConfig<
createMachine({ on: { payed: {} } });
// Property 'input' is missing in type '{ src: "wire"; }' but required in type 'ContextCannotSupply<"iban", "wire",
createMachine({ invoke: { src: 'wire' } });
