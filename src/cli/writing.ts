import { KeelsonError, messageOf } from '../core/errors.ts';

/** Runs `write`, and names the user's file in whatever goes wrong. */
export function writing(file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    throw new KeelsonError('invalid_request', `Cannot write ${file}: ${messageOf(error)}`, { cause: error });
  }
}
