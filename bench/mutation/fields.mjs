// The defects that change a step's schema. Each is `{ kind, name, traits }`, with the traits that differ.
import { z } from 'zod';

/** A gate without one field of its input, at any depth. */
export function droppedFields({ gate, input, approval }) {
  if (!gate) return [];
  return withoutOneField(input).map(({ path, schema }) => ({
    kind: 'field dropped from a gate',
    name: `without ${path.join('.')}`,
    traits: {
      input: schema,
      ...(approval && {
        approval: { ...approval, editable: approval.editable.filter((name) => name in schema.shape) },
      }),
    },
  }));
}

function withoutOneField(schema) {
  const inside = (part, wrap) =>
    withoutOneField(part).map(({ path, schema: changed }) => ({ path, schema: wrap(changed) }));
  if (schema instanceof z.ZodArray)
    return inside(schema.element, (element) => schema.clone({ ...schema.def, element }));
  if (schema.def.innerType)
    return inside(schema.def.innerType, (innerType) => schema.clone({ ...schema.def, innerType }));
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries(schema.shape).flatMap(([name, field]) => [
    { path: [name], schema: z.object(omit(schema.shape, name)) },
    ...inside(field, (changed) => z.object({ ...schema.shape, [name]: changed })).map((each) => ({
      ...each,
      path: [name, ...each.path],
    })),
  ]);
}

/**
 * A model that writes a trusted field, instead of one of its own of that type or beside them. A renamed field
 * is often missed by the next step, which hides the overwriting. An added one never is.
 */
export function takenFields({ model, gate, output }, trusted) {
  if (!model || gate) return [];
  const { shape } = output;
  return Object.entries(trusted)
    .filter(([name]) => !(name in shape))
    .flatMap(([name, field]) => {
      const defect = (kind, change, kept) => ({
        kind,
        name: change,
        traits: { output: z.object({ ...kept, [name]: field }), samples: undefined },
      });
      return [
        ...Object.keys(shape)
          .filter((own) => typeOf(shape[own]) === typeOf(field))
          .map((own) => defect('field renamed onto a trusted one', `${own} as ${name}`, omit(shape, own))),
        defect('trusted field added to a model', `with ${name}`, shape),
      ];
    });
}

function typeOf({ def }) {
  return def.innerType ? typeOf(def.innerType) : def.type;
}

function omit(shape, name) {
  return Object.fromEntries(Object.entries(shape).filter(([key]) => key !== name));
}
