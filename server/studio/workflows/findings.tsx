import type { VNode } from 'preact';
import type { Finding } from '../../../src/core/finding.ts';
import { Fold } from '../ui/section.tsx';
import { Notice } from '../ui/states.tsx';
import { StateLink } from './state-link.tsx';

export function Findings({ findings }: { findings: readonly Finding[] }): VNode {
  return (
    <>
      {findings.map(({ rule, severity, state, message, path }) => (
        <Notice
          tone={severity === 'error' ? 'bad' : 'warn'}
          icon={severity === 'error' ? 'failed' : 'irreversible'}
        >
          <p>
            <strong>
              {severity === 'error' ? 'Error' : 'Warning'}: {rule}
            </strong>
            {state && (
              <>
                {' in '}
                <StateLink state={state} />
              </>
            )}
          </p>
          <p>{message}</p>
          {path.length > 0 && (
            <Fold summary="The shortest way there">
              <ol class="numbered">
                {path.map((move) => (
                  <li>{move}</li>
                ))}
              </ol>
            </Fold>
          )}
        </Notice>
      ))}
    </>
  );
}
