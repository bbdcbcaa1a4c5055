import * as z from 'zod/mini';
import { SetupError } from '../event/errors.js';
import { suggest } from './names.js';

/** Gives a setting the description that editors show. */
export function about<T extends z.ZodMiniType>(description: string, setting: T): T {
  return setting.check(z.describe(description));
}

/** Named settings. Each unknown name gets a line that suggests the nearest. */
export function group<Shape extends z.core.$ZodLooseShape>(shape: Shape) {
  const known = Object.keys(shape);
  const unknown = (name: string) =>
    `unknown setting "${name}"; ${suggest(name, known, `use one of ${known.join(', ')}`)}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(unknown).join('\n') : undefined),
  });
}

export function accepted(setting: z.ZodMiniString<string>, test: (text: string) => boolean, remedy: string) {
  return setting.check(z.refine(test, remedy));
}

/** Text that `read` takes without a `SetupError`. */
export function readable(read: (text: string) => unknown) {
  return z.string().check(({ value, issues }) => {
    try {
      read(value);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      issues.push({ code: 'custom', message: error.message, input: value });
    }
  });
}

/** A setting with a short form, which is expanded so that readers meet only the full one. */
export function shorthand<Short extends z.ZodMiniType, Full extends z.ZodMiniType>(
  short: Short,
  full: Full,
  expand: (value: z.output<Short>) => z.output<Full>,
) {
  return z.union([z.pipe(short, z.transform(expand)), full]);
}

export function oneOrMany<Item extends z.ZodMiniType>(item: Item) {
  return shorthand(item, z.array(item), (one) => [one]);
}
