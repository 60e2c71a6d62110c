import { type AnyNode, type Function as FunctionNode, parseExpressionAt, type Pattern } from 'acorn';

/** Text, and how tightly it binds. */
type Phrase = { readonly text: string; readonly rank: number };
/** What each local name stands for. */
type Scope = ReadonlyMap<string, Phrase>;

const RANKS = [
  ['?'],
  ['||'],
  ['&&'],
  ['===', '==', '!==', '!=', '<', '<=', '>', '>=', 'in'],
  ['??'],
  ['+', '-'],
  ['*', '/', '%'],
];
const COMPARISON = 3;
const UNARY = RANKS.length;
const ATOM = UNARY + 1;
const WORDS: Readonly<Record<string, string>> = {
  '||': 'or',
  '&&': 'and',
  '===': '=',
  '==': '=',
  '!==': '≠',
  '!=': '≠',
  '<=': '≤',
  '>=': '≥',
  '*': '×',
};
/** What vitest, jiti and tsc put in front of an imported name. */
const MODULE = /^(?:_\w+|\w+_\d+)$/;
/** Marks the guard's own argument, which no name or string in the source can be mistaken for. */
const ARGUMENT = '\ue000';

const atom = (text: string): Phrase => ({ text, rank: ATOM });
const UNKNOWN = atom('…');

/**
 * A guard function as a reader would say it, such as `kind = "refund" and amount > 0`; undefined if it is
 * more than constants and a return. It is printed from the syntax tree, since every loader formats the
 * source in its own way.
 */
export function sourceLabel(source: string): string | undefined {
  const guard = parseFunction(source);
  const phrase = guard && body(guard, new Map(), [atom(ARGUMENT), atom(`${ARGUMENT}.params`)]);
  return phrase && phrase !== UNKNOWN ? brief(phrase.text) : undefined;
}

function brief(text: string): string {
  return text.replace(
    /\ue000(?:\.(?:event\.output|event|context|params)(?=\.))?\.?(?:event\.(?=output))?/g,
    '',
  );
}

function parseFunction(source: string): FunctionNode | undefined {
  // A method prints without the word `function`.
  for (const text of [source, `function ${source}`]) {
    try {
      const node = parseExpressionAt(text, 0, { ecmaVersion: 'latest' });
      if (node.type === 'ArrowFunctionExpression' || node.type === 'FunctionExpression') return node;
    } catch {
      // Native and bound functions have no source to read.
    }
  }
  return undefined;
}

function body(node: FunctionNode, outer: Scope, values: readonly Phrase[]): Phrase {
  const scope = new Map(outer);
  for (const [index, param] of node.params.entries()) bind(param, values[index] ?? UNKNOWN, scope);
  if (node.body.type !== 'BlockStatement') return say(node.body, scope);
  for (const statement of node.body.body) {
    if (statement.type === 'ReturnStatement' && statement.argument) return say(statement.argument, scope);
    if (statement.type !== 'VariableDeclaration') break;
    for (const { id, init } of statement.declarations) {
      const value = init ? say(init, scope) : UNKNOWN;
      // A long value reads better under the name that its author gave it.
      bind(id, id.type === 'Identifier' && brief(value.text).length > 40 ? atom(id.name) : value, scope);
    }
  }
  return UNKNOWN;
}

function bind(pattern: Pattern, value: Phrase, scope: Map<string, Phrase>): void {
  if (pattern.type === 'Identifier') scope.set(pattern.name, value);
  if (pattern.type === 'AssignmentPattern') bind(pattern.left, value, scope);
  if (pattern.type !== 'ObjectPattern') return;
  for (const property of pattern.properties) {
    if (property.type !== 'Property' || property.key.type !== 'Identifier') continue;
    const { name } = property.key;
    bind(property.value, atom(value === UNKNOWN ? name : `${within(value, ATOM)}.${name}`), scope);
  }
}

function within({ text, rank }: Phrase, least: number): string {
  return rank < least ? `(${text})` : text;
}

function say(node: AnyNode, scope: Scope): Phrase {
  const list = (nodes: readonly (AnyNode | null)[]): string =>
    nodes.map((each) => (each ? say(each, scope).text : '')).join(', ');
  switch (node.type) {
    case 'Identifier':
      return scope.get(node.name) ?? atom(node.name);
    case 'Literal':
      return atom(typeof node.value === 'string' ? JSON.stringify(node.value) : String(node.value));
    case 'TemplateLiteral':
      return node.expressions.length ? UNKNOWN : atom(JSON.stringify(node.quasis[0]?.value.cooked));
    case 'ArrayExpression':
      return atom(`[${list(node.elements)}]`);
    case 'ChainExpression':
      return say(node.expression, scope);
    // Loaders call an import as `(0, module.name)(…)`.
    case 'SequenceExpression':
      return say(node.expressions.at(-1) ?? node, scope);
    case 'MemberExpression': {
      const { object, property, computed } = node;
      const owner = within(say(object, scope), ATOM);
      if (computed || property.type !== 'Identifier') return atom(`${owner}[${list([property])}]`);
      const imported = object.type === 'Identifier' && !scope.has(object.name) && MODULE.test(object.name);
      return atom(imported || owner === 'default' ? property.name : `${owner}.${property.name}`);
    }
    case 'CallExpression':
    case 'NewExpression': {
      const call = `${within(say(node.callee, scope), ATOM)}(${list(node.arguments)})`;
      return atom(call === `failure(${ARGUMENT}.event)` ? 'error' : call);
    }
    // In `items.some((item) => item.late)` the parameter says nothing: `items.some(late)`.
    case 'ArrowFunctionExpression': {
      const [first, ...others] = node.params;
      if (others.length > 0 || !first) return UNKNOWN;
      const { text } = body(node, scope, [atom('\ue001')]);
      return atom(text.replaceAll('\ue001.', '').replaceAll('\ue001', 'it'));
    }
    case 'UnaryExpression': {
      const { operator, argument } = node;
      if (operator === 'void') return atom('undefined');
      if (operator === '!' && argument.type === 'UnaryExpression' && argument.operator === '!')
        return say(argument.argument, scope);
      const word = operator === '!' ? 'not ' : operator.replace(/\w$/, '$& ');
      return { text: word + within(say(argument, scope), UNARY), rank: UNARY };
    }
    case 'BinaryExpression':
    case 'LogicalExpression':
      return binary(node.operator, say(node.left, scope), say(node.right, scope));
    case 'ConditionalExpression': {
      const [test, yes, no] = [node.test, node.consequent, node.alternate].map((each) =>
        within(say(each, scope), 1),
      );
      return { text: `if ${test} then ${yes} else ${no}`, rank: 0 };
    }
    default:
      return UNKNOWN;
  }
}

function binary(operator: string, left: Phrase, right: Phrase): Phrase {
  const rank = Math.max(
    0,
    RANKS.findIndex((operators) => operators.includes(operator)),
  );
  const associative = operator === '&&' || operator === '||';
  // `??` binds more loosely in the source than it reads, so it always keeps its brackets.
  const side = (phrase: Phrase, least: number): string =>
    within(phrase, phrase.rank === COMPARISON + 1 && operator !== '??' ? ATOM : least);
  let sides = [
    side(left, rank === COMPARISON || rank === 0 ? rank + 1 : rank),
    side(right, associative ? rank : rank + 1),
  ];
  // `amount > amount` would say nothing.
  if (new Set(sides.map(brief)).size === 1)
    sides = sides.map((text) => text.replace(/\ue000\.(?:event\.(?=output))?/g, ''));
  return { text: sides.join(` ${WORDS[operator] ?? operator} `), rank };
}
