/** A whole number from the environment. */
export function setting(name, otherwise) {
  const value = Number(process.env[name] || otherwise);
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new Error(`${name} must be a whole number, not "${process.env[name]}".`);
}
