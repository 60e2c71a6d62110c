import type { VNode } from 'preact';
import type { Finding } from '../../../src/core/finding.ts';
import type { Pin } from '../chart/picture.tsx';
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

export function pinsOf(findings: readonly Finding[]): Map<string, Pin> {
  return new Map(
    findings.map(({ state }) => {
      const own = findings.filter((finding) => finding.state === state);
      const tone = own.some(({ severity }) => severity === 'error') ? 'bad' : 'warn';
      const text = own.length > 1 ? `! ${own.length}` : '!';
      return [state, { text, tone, label: own.map(({ rule }) => rule).join(', ') }];
    }),
  );
}
