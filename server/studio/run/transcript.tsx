import type { ComponentChildren, VNode } from 'preact';
import { type Data, isList, isRecord } from '../../../src/core/data.ts';
import { formatDuration } from '../../../src/core/duration.ts';
import type { Part } from '../../../src/core/model.ts';
import { dollars, figure, fileSize } from '../ui/format.ts';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Fold, Section } from '../ui/section.tsx';
import { Text, Well } from '../ui/value.tsx';
import { happening } from './describe.ts';
import type { InvocationEntry } from '../../../src/history/invocations.ts';

/** All that happened between a step's input and its output. */
export function Transcript({
  entries,
  speech,
}: {
  entries: readonly InvocationEntry[];
  speech?: string;
}): VNode | null {
  // The detail has the input, the output and the last word. A failure before a retry is told here.
  const told = entries.filter(({ type }, index) =>
    type === 'step.failed' ? index < entries.length - 1 : type !== 'step.started' && type !== 'step.finished',
  );
  if (told.length === 0) return null;
  return (
    <Section title="What happened">
      <ol class="transcript">
        {told.map((entry) => (
          <Told key={entry.seq} entry={entry} />
        ))}
        {speech !== undefined && (
          <Turn icon="running" title="Answering">
            <p class="well text speech">{speech}</p>
          </Turn>
        )}
      </ol>
    </Section>
  );
}

type TurnProps = {
  icon: IconName;
  title: string;
  aside?: string;
  tone?: string;
  children?: ComponentChildren;
};

function Turn({ icon, title, aside, tone, children }: TurnProps): VNode {
  return (
    <li class={tone}>
      <Icon name={icon} />
      <div class="stack tight">
        <p class="row spread">
          <strong>{title.charAt(0).toUpperCase() + title.slice(1)}</strong>
          <span class="muted figure">{aside}</span>
        </p>
        {children}
      </div>
    </li>
  );
}

function Told({ entry }: { entry: InvocationEntry }): VNode | null {
  switch (entry.type) {
    case 'model.called': {
      // Answers and tool results are told where they came.
      const parts = entry.messages
        .flatMap(({ role, content }) => (role === 'user' ? content : []))
        .filter(({ type }) => type !== 'toolResult');
      if (parts.length === 0) return null;
      return (
        <Turn icon="send" title="Prompt" aside={entry.model}>
          {entry.system && (
            <Fold summary="System prompt">
              <Well value={entry.system} />
            </Fold>
          )}
          {parts.map((part) => (
            <Well value={partValue(part)} />
          ))}
        </Turn>
      );
    }
    case 'model.answered': {
      const { input, output, cacheRead, cacheWrite } = entry.tokens;
      const tokens = `${figure(input + cacheRead + cacheWrite)} in, ${figure(output)} out`;
      const asked = entry.content.flatMap((part) => (part.type === 'toolCall' ? part.name : []));
      const odd = entry.stop !== 'end' && entry.stop !== 'toolCalls';
      return (
        <Turn
          icon="model"
          title={odd ? `Answer (${entry.stop})` : 'Answer'}
          tone={odd ? 'warn' : undefined}
          aside={`${tokens} · ${dollars(entry.usd)} · ${formatDuration(entry.ms)}`}
        >
          {entry.content.map((part) => part.type === 'text' && <Well value={part.text} />)}
          {asked.length > 0 && <p class="muted">Asks for {asked.join(', ')}</p>}
        </Turn>
      );
    }
    case 'model.failed':
      return (
        <Turn
          icon="failed"
          tone="bad"
          title={happening(entry)}
          aside={`${dollars(entry.usd)}${entry.estimated ? ', estimated' : ''}`}
        >
          <Text text={entry.message} />
        </Turn>
      );
    case 'step.note':
      return <Note note={entry.note} data={entry.data} title={happening(entry)} />;
    case 'step.failed':
      return (
        <Turn icon="failed" tone="bad" title={happening(entry)} aside={new Date(entry.at).toLocaleString()}>
          <Text text={entry.error.message} />
        </Turn>
      );
    case 'step.reused':
      return <Turn icon="fork" title={happening(entry)} />;
    case 'step.retrying':
    case 'step.fallback':
      return (
        <Turn icon="retry" tone="warn" title={happening(entry)}>
          <Text text={entry.error.message} />
        </Turn>
      );
    case 'approval.requested':
    case 'approval.signed':
    case 'approval.decided':
      return (
        <Turn icon="approval" title={happening(entry)} aside={new Date(entry.at).toLocaleString()}>
          {'comment' in entry && entry.comment && <Well value={entry.comment} />}
        </Turn>
      );
    case 'evidence':
      return (
        <Turn icon="check" tone="good" title={happening(entry)}>
          {entry.unseen && (
            <Text
              text={`It did not see, or cannot vouch for: ${entry.unseen.map((path) => path || 'its input').join(', ')}`}
            />
          )}
          <Fold summary="What it was given">
            <Well value={entry.input} />
          </Fold>
        </Turn>
      );
    default:
      return <Turn icon="irreversible" tone="warn" title={happening(entry)} />;
  }
}

function partValue(part: Part): string {
  if (part.type === 'text') return part.text;
  const size = 'data' in part ? `, ${fileSize(part.data)}` : '';
  return `(${part.type}${size})`;
}

function Note({ note, data, title }: { note: string; data: Data; title: string }): VNode {
  const { name: _name, id: _id, ...fields } = isRecord(data) ? data : { data };
  const { attempt, of, message, verdicts, input, ...result } = fields;
  if (note === 'tool') {
    return (
      <Turn icon="tool" title={title} tone={result.error === undefined ? undefined : 'warn'}>
        <Well value={input} />
        <Fold summary={result.error === undefined ? 'Result' : 'Error'}>
          <Well value={result.error ?? result.output} />
        </Fold>
      </Turn>
    );
  }
  if (typeof message === 'string' && typeof attempt === 'number' && typeof of === 'number') {
    return (
      <Turn icon="retry" tone="warn" title={`${note} ${attempt} of ${of}`}>
        <Text text={message} />
      </Turn>
    );
  }
  return (
    <Turn icon={isList(verdicts) ? 'judge' : 'check'} title={title}>
      <Well value={verdicts ?? data} />
    </Turn>
  );
}
