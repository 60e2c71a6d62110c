import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KeelsonError, messageOf } from '../core/errors.ts';
import type { ModelAnswer } from '../core/model.ts';

/** An answer, and how long the model took over it. */
export type Kept = { readonly answer: ModelAnswer; readonly ms: number };

/** Models' answers, one file each. A file appears whole or not at all, so a kill loses only the calls in flight. */
export class AnswerCache {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.#write(() => {
      // Answers quote their inputs, which may not belong in a repository.
      if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, '.gitignore'), '*\n');
    });
  }

  get(key: string): Kept | undefined {
    try {
      const kept: Kept = JSON.parse(readFileSync(this.#fileOf(key), 'utf8'));
      return kept.answer.type === 'answer' && Array.isArray(kept.answer.content) && kept.ms >= 0
        ? kept
        : undefined;
    } catch {
      // It is not there, or is damaged. Either way the model is asked.
      return undefined;
    }
  }

  set(key: string, kept: Kept): void {
    const draft = join(this.#folder, `${randomUUID()}.tmp`);
    this.#write(() => {
      writeFileSync(draft, JSON.stringify(kept));
      renameSync(draft, this.#fileOf(key));
    });
  }

  #fileOf(key: string): string {
    return join(this.#folder, `${key}.json`);
  }

  #write(write: () => void): void {
    try {
      write();
    } catch (error) {
      const message = `Cannot write to the cache in ${this.#folder}: ${messageOf(error)}`;
      throw new KeelsonError('invalid_config', message, { cause: error });
    }
  }
}
