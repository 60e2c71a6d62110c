import { type AnyNode, parseExpressionAt } from 'acorn';
import type { ChartGuard } from '../../core/chart.ts';

/* Reads a guard's source as a formula. What it cannot take apart stays one unknown truth value. */

export type Literal = string | number | boolean | null | undefined;

type Comparison = '==' | '===' | '<' | '<=' | '>' | '>=';

/** `subject` is an expression with the arguments written out, such as `event.output.kind`. */
export type Test = { readonly subject: string } & (
  | { readonly operator: 'truthy' }
  | { readonly operator: Comparison; readonly literal: Literal }
);

export type Condition =
  | Test
  | { readonly operator: 'and' | 'or'; readonly operands: readonly Condition[] }
  | { readonly operator: 'not'; readonly operands: readonly [Condition] };

const not = (condition: Condition): Condition => ({ operator: 'not', operands: [condition] });

export function conditionOf(guard: ChartGuard): Condition {
  const { name, source, params = '', operands } = guard;
  const [first, ...others] = operands?.map(conditionOf) ?? [];
  if (first && name === 'not') return not(first);
  if (first) return { operator: name === 'or' ? 'or' : 'and', operands: [first, ...others] };
  const whole: Test = { operator: 'truthy', subject: JSON.stringify(guard) };
  const code = source === undefined ? undefined : functionIn(source);
  const body = code && returnedBy(code.body);
  if (!body) return whole;
  const names = new Map<string, string>();
  for (const [index, pattern] of code.params.entries())
    bind(pattern, index === 0 ? '' : `params${params}`, names);
  return read(body, (node) => textOf(node, code.source, names));
}

type Code = { readonly source: string; readonly params: readonly AnyNode[]; readonly body: AnyNode };

function functionIn(given: string): Code | undefined {
  // A method's source is an expression only inside an object.
  for (const source of [given, `{${given}}`]) {
    try {
      const parsed = parseExpressionAt(source, 0, { ecmaVersion: 'latest' });
      const [property] = parsed.type === 'ObjectExpression' ? parsed.properties : [];
      const node = property?.type === 'Property' ? property.value : parsed;
      if ('params' in node) return { source, params: node.params, body: node.body };
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  }
  return undefined;
}

function returnedBy(body: AnyNode): AnyNode | undefined {
  if (body.type !== 'BlockStatement') return body;
  const [only, other] = body.body;
  return only?.type === 'ReturnStatement' && !other ? (only.argument ?? undefined) : undefined;
}

const join = (outer: string, key: string): string => (outer ? `${outer}.${key}` : key);

/** Records what each name in a parameter stands for. */
function bind(pattern: AnyNode, path: string, names: Map<string, string>): void {
  if (pattern.type === 'Identifier') names.set(pattern.name, path);
  for (const each of pattern.type === 'ObjectPattern' ? pattern.properties : []) {
    if (each.type === 'Property' && each.key.type === 'Identifier')
      bind(each.value, join(path, each.key.name), names);
  }
}

function textOf(node: AnyNode, source: string, names: ReadonlyMap<string, string>): string {
  if (node.type === 'Identifier') return names.get(node.name) ?? node.name;
  if (node.type === 'ChainExpression') return textOf(node.expression, source, names);
  if (node.type === 'MemberExpression' && !node.computed && node.property.type === 'Identifier')
    return join(textOf(node.object, source, names), node.property.name);
  // The same words may be given other parameters.
  const params = [...names.values()].find((path) => path.startsWith('params')) ?? '';
  return `(${source.slice(node.start, node.end).replace(/\s+/g, ' ')})${params}`;
}

function read(node: AnyNode, text: (node: AnyNode) => string): Condition {
  if (node.type === 'UnaryExpression' && node.operator === '!') return not(read(node.argument, text));
  if (node.type === 'LogicalExpression' && node.operator !== '??') {
    const operands = [read(node.left, text), read(node.right, text)];
    return { operator: node.operator === '&&' ? 'and' : 'or', operands };
  }
  const comparison = node.type === 'BinaryExpression' && compare(node.operator, node.left, node.right, text);
  return comparison || { operator: 'truthy', subject: text(node) };
}

/** Each sign's test, and the test with its sides swapped. `<=` is not the negation of `>`: neither holds of `undefined`. */
const COMPARISONS: Readonly<Record<string, readonly [plain: Comparison, swapped: Comparison]>> = {
  '==': ['==', '=='],
  '!=': ['==', '=='],
  '===': ['===', '==='],
  '!==': ['===', '==='],
  '<': ['<', '>'],
  '<=': ['<=', '>='],
  '>': ['>', '<'],
  '>=': ['>=', '<='],
};

function compare(
  sign: string,
  left: AnyNode,
  right: AnyNode,
  text: (node: AnyNode) => string,
): Condition | undefined {
  const [plain, swapped] = COMPARISONS[sign] ?? [];
  if (!plain || !swapped) return undefined;
  const isSwapped = literalIn(left) ? true : !literalIn(right) && text(left) > text(right);
  const [subject, other] = isSwapped ? [right, left] : [left, right];
  const operator = isSwapped ? swapped : plain;
  const known = literalIn(other);
  // Two unknowns compare as their difference does with zero.
  const test: Test = known
    ? { operator, subject: text(subject), literal: known.value }
    : { operator, subject: `${text(subject)} - ${text(other)}`, literal: 0 };
  return sign.startsWith('!') ? not(test) : test;
}

function literalIn(node: AnyNode): { readonly value: Literal } | undefined {
  if (node.type === 'Identifier') return node.name === 'undefined' ? { value: undefined } : undefined;
  if (node.type === 'UnaryExpression') {
    const inner = literalIn(node.argument);
    if (inner && node.operator === 'void') return { value: undefined };
    return typeof inner?.value === 'number' && node.operator === '-' ? { value: -inner.value } : undefined;
  }
  if (node.type !== 'Literal' || node.value instanceof RegExp || typeof node.value === 'bigint')
    return undefined;
  return { value: node.value };
}
