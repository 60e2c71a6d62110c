import type { VNode } from 'preact';
import type { Data } from '../../../src/core/data.ts';
import type { Move } from '../../../src/explore/types.ts';
import { Well } from '../ui/value.tsx';

type Props = { input: Data; moves: readonly Move[]; at: number; hrefAt: (count: number) => string };

/** A path's moves. The one that was made last shows its data. */
export function Moves({ input, moves, at, hrefAt }: Props): VNode {
  const rows = [
    { label: 'The run starts', data: input },
    ...moves.map((move) => ({ label: move.label, data: dataOf(move) })),
  ];
  return (
    <ol class="moves" aria-label="Moves">
      {rows.map(({ label, data }, index) => (
        <li key={index} class={index <= at ? 'made' : undefined}>
          <a href={hrefAt(index)} aria-current={index === at ? 'step' : undefined}>
            {label}
          </a>
          {index === at && data !== undefined && <Well value={data} />}
        </li>
      ))}
    </ol>
  );
}

function dataOf(move: Move): Data {
  if (move.type === 'output') return move.output;
  if (move.type === 'error') return move.error;
  if (move.type === 'event') return move.event;
  return move.type === 'approve' ? move.value : undefined;
}
