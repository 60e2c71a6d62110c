/** Bedrock's names, such as `eu.anthropic.claude-haiku-4-5-20251001-v1:0`. */
const BEDROCK = /^(?:([a-z-]+)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\d+)?)?$/;
/** Vertex's names, such as `claude-haiku-4-5@20251001`. */
const VERTEX = /^(claude-[^@]+)@\w+$/;

/** OpenRouter's names, such as `claude-4.5-haiku`. */
const TIER_LAST = /^claude-(\d+(?:-\d+)?)-([a-z]+)$/;

export function undated(model: string): string {
  return model.replace(/-(\d{8}|\d{4}-\d\d-\d\d)$/, '');
}

/** Anthropic's name for a model that a cloud serves, and whether the name says that its endpoint is global. */
export function onCloud(model: string): { readonly name: string; readonly global: boolean } | undefined {
  const [, region, onBedrock] = BEDROCK.exec(model) ?? [];
  const name = onBedrock ?? VERTEX.exec(model)?.[1];
  return name === undefined ? undefined : { name, global: region === 'global' };
}

/** One name for a model, whoever serves it and whatever its date. A judge is no evidence for its own family. */
export function modelFamily(model: string): string {
  const last = model.slice(model.lastIndexOf('/') + 1).toLowerCase();
  const bare = last.replace(/[:-]latest$|:(free|nitro|floor|online|thinking|exacto)$/, '');
  return undated(onCloud(bare)?.name ?? bare)
    .replaceAll('.', '-')
    .replace(TIER_LAST, 'claude-$2-$1');
}

/** Whether any of these names, which an earlier release may have stored, is of one of these families. */
export function isAnyOf(models: readonly string[], families: readonly string[]): boolean {
  return families.length > 0 && models.some((model) => families.includes(modelFamily(model)));
}

export function isClaude(model: string): boolean {
  return modelFamily(model).startsWith('claude');
}
