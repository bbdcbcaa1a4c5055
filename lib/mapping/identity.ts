import { digest, keyText } from '../event/digest.js';
import { SetupError } from '../event/errors.js';
import { type Position, positionOf } from '../event/position.js';
import { Temporal } from '../event/temporal.js';
import { field } from '../event/value.js';
import { qualifiedName, type WAEvent } from '../event/wa-event.js';
import { type Masker, maskerOf } from './mask/masker.js';
import type { Tokenise } from './mask/methods.js';
import type { Mapping } from './settings.js';

/**
 * Gives changes their positions and ids. An id is a digest of the source's key, or of the whole row
 * where no key is named. Anyone could test a guess against that, so over masked values it is keyed.
 */
export class Identities {
  private readonly restarts: readonly number[];
  private readonly masker: Masker | undefined;
  private lastEra = 0;
  private lastEraText = positionOf(0, '');

  constructor(
    mapping: Mapping,
    private readonly tokenise: Tokenise | undefined,
  ) {
    this.restarts = mapping.restartedAt.map((text) => millisecondsOf(Temporal.parse(text) as Temporal));
    this.masker = mapping.mask && maskerOf(mapping);
  }

  positionOf(event: WAEvent): Position {
    const era = this.eraOf(event);
    if (era !== this.lastEra) [this.lastEra, this.lastEraText] = [era, positionOf(era, '')];
    return this.lastEraText + event.fields.offset;
  }

  /** Refuses an event whose id could be neither safe nor unique. */
  check(event: WAEvent): void {
    const masked = this.masker && !this.tokenise ? this.maskedKeyOf(event) : undefined;
    if (masked === undefined) return;
    throw new SetupError(
      `event ids are made from the source's key, and "${masked}" is masked`,
      'set hashKeySecret, so that they do not give it away',
    );
  }

  idOf(event: WAEvent, masked: WAEvent): string {
    const era = this.eraOf(event);
    const idIn = (version: WAEvent) => (era === (event.fields.era ?? 0) ? version : version.with({ era })).id;
    const coversRow = !event.table.key?.length || event.fields.identityIsShared;
    const isRevealing = this.masker && (coversRow || this.maskedKeyOf(event) !== undefined);
    if (!isRevealing) return idIn(event);
    return this.tokenise ? this.conceal(idIn(event)) : idIn(masked);
  }

  sourceKeyOf(event: WAEvent, when: 'before' | 'after'): string | undefined {
    const { table, image, beforeImage = image } = event;
    if (!table.key?.length) return undefined;
    const [first, second] = when === 'before' ? [beforeImage, image] : [image, beforeImage];
    const text = keyText([
      qualifiedName(table),
      ...table.key.map((name) => field(first, name) ?? field(second, name)),
    ]);
    return this.maskedKeyOf(event) === undefined ? digest(text) : this.conceal(text);
  }

  private conceal(text: string): string {
    return digest((this.tokenise as Tokenise)(text));
  }

  private maskedKeyOf({ table }: WAEvent): string | undefined {
    return this.masker && table.key?.find(this.masker.hides);
  }

  private eraOf({ fields, time }: WAEvent): number {
    let era = fields.era ?? 0;
    for (const restart of this.restarts)
      if (time && restart > era && millisecondsOf(time) >= restart) era = restart;
    return era;
  }
}

function millisecondsOf({ seconds, nanos }: Temporal): number {
  return seconds * 1000 + Math.floor(nanos / 1e6);
}
