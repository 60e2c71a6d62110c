// Writing a workflow.
export type {
  CancelEvent,
  Concurrency,
  Migrate,
  Schedule,
  Workflow,
  WorkflowActor,
} from './core/workflow.ts';
export { chart } from './workflow/chart/chart.ts';
export type { ChartOptions, ChartSetup } from './workflow/chart/types.ts';
export { workflow } from './workflow/define.ts';
export type { ChartEvents, EventOf, InputOf, RunOf } from './core/infer.ts';
export { type Failure, type FailureCode, failedWith, failure } from './core/failure.ts';
export type { Approved, Deps, Register, StepActor, StepContext, UnmergedActor } from './core/step.ts';
export { StepError, type StepErrorOptions } from './core/step-error.ts';
export type { Budget, Limits } from './core/budget.ts';
export type { Data } from './core/data.ts';
export type { Duration } from './core/duration.ts';
export { agent, type AgentOptions } from './steps/agent.ts';
export { filled } from './core/filled.ts';
export { decodeText } from './core/text.ts';
export { approval, type ApprovalOptions } from './steps/approval.ts';
export { check, type CheckOptions, type Verdict } from './steps/check.ts';
export { code, type CodeOptions } from './steps/code.ts';
export { effect, type EffectOptions } from './steps/effect.ts';
export { fanOut, type FanOutOptions, type FanOutResult } from './steps/fan-out.ts';
export { type Handoff, handoff, ResearchHandoff } from './steps/handoff.ts';
export { judge, type JudgeOptions, type Judgement } from './steps/judge.ts';
export { llm, type LlmOptions } from './steps/llm.ts';
export type { Prompt } from './steps/model/model-step.ts';
export type { Listing as FileListing, Matches as FileMatches } from './steps/tools/file-actions.ts';
export { fileTools } from './steps/tools/file-tools.ts';
export { mcpTools } from './steps/tools/mcp-tools.ts';
export { proposal, type Tool, tool, type ToolContext, type Tools } from './steps/tools/tool.ts';

// Running workflows.
export { type Config, defineConfig } from './config.ts';
export { createEngine, type EngineOptions } from './create-engine.ts';
export type {
  ApprovalFilter,
  ApprovalPage,
  CancelOptions,
  DecidedRun,
  Decision,
  DeliverOptions,
  Delivery,
  Engine,
  ForkOptions,
  LogOptions,
  Page,
  RetryOptions,
  RunFilter,
  ScheduleStatus,
  SendOptions,
  Settlement,
  StartOptions,
  WaitOptions,
} from './core/engine.ts';
export type { ApprovalStats, StateStats, Stats, StatsFilter, TransitionStats } from './core/stats.ts';
export type { Encryption } from './core/cipher.ts';
export type { SpendBucket, SpendLimit, SpendStatus } from './core/spend.ts';
export type { ClosedApproval } from './core/closed-approval.ts';
export type { OutsideEvent } from './core/run.ts';
export { sqlite, type SqliteOptions } from './store/sqlite/index.ts';
export type { BuiltInStore, DiskStore } from './store/lifetime.ts';
export type { StoredApproval, StoredSummary } from './core/stored.ts';
export type {
  Commit,
  DueQuery,
  Revision,
  Store,
  StoreApprovalFilter,
  StoredRun,
  StoreFilter,
} from './core/store.ts';
export type {
  Approval,
  Ending,
  Evidence,
  ForkedFrom,
  Outcome,
  Run,
  RunError,
  RunFailure,
  RunSummary,
  Status,
  Unseen,
  Usage,
  Wait,
} from './core/run.ts';
export type { Entry, LiveText } from './core/log.ts';
export type { Chart } from './core/chart.ts';
export { type ErrorCode, KeelsonError } from './core/errors.ts';
export type { Clock } from './core/clock.ts';
export type { Logger } from './core/logger.ts';
export type {
  Message,
  Model,
  ModelAnswer,
  ModelBatches,
  ModelCall,
  ModelCallOptions,
  ModelFailure,
  ModelRequest,
  ModelResult,
  ModelSettings,
  Part,
  PromptPart,
  Tokens,
} from './core/model.ts';
export type { JsonSchema } from './core/schema.ts';
export { aiSdk, type AiSdkOptions, type AiSdkProvider } from './model/ai-sdk/index.ts';
export { anthropic, type AnthropicOptions } from './model/anthropic/index.ts';
export type { Price } from './core/cost.ts';
