import './reports.css';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../../src/core/errors.ts';
import { createPersonalStore } from '../api/caller.ts';
import { useStore } from '../store.ts';
import { Empty, Notice } from '../ui/states.tsx';
import type { TabProps } from '../workflows/state-panel.tsx';
import { BacktestView } from './backtest.tsx';
import { EvaluationView } from './evaluation.tsx';
import type { Report } from './read-report.ts';

/** It outlives the tab, so that someone can look at a changed run and come back. */
const opened = createPersonalStore<Report>();

/** A saved evaluation or backtest. The file is read in the browser, and sent nowhere. */
export function ReportsTab(props: TabProps): VNode {
  const report = useStore(opened);
  const [problem, setProblem] = useState<string>();
  const open = async (input: HTMLInputElement): Promise<void> => {
    const file = input.files?.[0];
    if (!file) return;
    // So that the same file, saved again, can be chosen again.
    input.value = '';
    try {
      // Zod is large, and nothing else in the studio needs it.
      opened.set(await (await import('./read-report.ts')).readReport(file));
      setProblem(undefined);
    } catch (error) {
      opened.set(undefined);
      setProblem(messageOf(error));
    }
  };
  const chooser = (
    <div class="row spread">
      {report && <code>{report.file}</code>}
      <label class="button small upload">
        {report ? 'Open another' : 'Open a file'}
        <input
          type="file"
          accept=".json,application/json"
          onChange={({ currentTarget }) => void open(currentTarget)}
        />
      </label>
    </div>
  );
  if (report?.type === 'backtest')
    return <BacktestView {...props} backtest={report.backtest} chooser={chooser} />;
  return (
    <div class="report">
      <div class="page">
        {report ? (
          <>
            {chooser}
            <EvaluationView report={report.evaluation} workflow={props.workflow.name} />
          </>
        ) : (
          <Empty icon="upload" title="Open a saved evaluation or backtest">
            <p>
              Make one with <code>keelson eval --save report.json</code> or{' '}
              <code>keelson backtest --json &gt; report.json</code>. It stays in this browser.
            </p>
            {chooser}
            {problem && (
              <Notice tone="bad" alert>
                {problem}
              </Notice>
            )}
          </Empty>
        )}
      </div>
    </div>
  );
}
