import type {
  DescribeParametersRequest,
  GetParameterRequest,
  GetParametersByPathRequest,
  GetParametersRequest,
  ParameterStringFilter,
  PutParameterRequest,
} from '@aws-sdk/client-ssm';
import { AwsError, invalid, jsonService } from './service.js';

const maxValueBytes = { Standard: 4096, Advanced: 8192 };
const arnPrefix = 'arn:aws:ssm:us-east-1:111122223333:parameter';

interface StoredParameter {
  readonly Name: string;
  readonly Value: string;
  readonly Type: string;
  readonly Version: number;
  readonly LastModifiedDate: number;
  readonly Description?: string;
  readonly Tier: keyof typeof maxValueBytes;
}

/** Parameter Store, in memory. */
export class ParameterStore {
  readonly #parameters = new Map<string, StoredParameter>();

  readonly service = jsonService({
    PutParameter: (input: PutParameterRequest) => this.put(input),
    GetParameter: ({ Name }: GetParameterRequest) => ({ Parameter: withValue(this.#get(Name)) }),
    GetParameters: ({ Names = [] }: GetParametersRequest) => {
      if (Names.length > 10) throw invalid('Names must have at most 10 members.');
      return {
        Parameters: this.#where((name) => Names.includes(name)).map(withValue),
        InvalidParameters: Names.filter((name) => !this.#parameters.has(name)),
      };
    },
    GetParametersByPath: (input: GetParametersByPathRequest) => {
      const { Path = '', Recursive = false } = input;
      if (!Path.startsWith('/')) throw invalid('The parameter path must begin with a forward slash.');
      return page(this.#where((name) => isUnder(name, Path, Recursive)).map(withValue), input, 10);
    },
    DescribeParameters: (input: DescribeParametersRequest) => {
      const found = this.#where((name) =>
        (input.ParameterFilters ?? []).every((filter) => passes(name, filter)),
      );
      return page(
        found.map(({ Value, ...metadata }) => metadata),
        input,
        50,
      );
    },
    DeleteParameter: ({ Name }: GetParameterRequest) => {
      this.#parameters.delete(this.#get(Name).Name);
      return {};
    },
  });

  put({ Name = '', Value = '', Type = 'String', Description, Overwrite, Tier: asked }: PutParameterRequest) {
    checkName(Name);
    const old = this.#parameters.get(Name);
    if (old && !Overwrite) throw new AwsError('ParameterAlreadyExists', 'The parameter already exists.');
    if (old?.Tier === 'Advanced' && asked === 'Standard')
      throw invalid('An advanced parameter cannot be downgraded.');
    const bytes = Buffer.byteLength(Value);
    const outgrows = asked === 'Intelligent-Tiering' && bytes > maxValueBytes.Standard;
    const Tier = asked === 'Advanced' || outgrows ? 'Advanced' : (old?.Tier ?? 'Standard');
    if (bytes === 0 || bytes > maxValueBytes[Tier]) {
      throw invalid(`${Tier} tier parameters support a value of 1 to ${maxValueBytes[Tier]} characters.`);
    }
    if (/\{\{.*\}\}/s.test(Value))
      throw invalid('Parameter value can\'t nest another parameter. Do not use "{{}}".');
    const Version = (old?.Version ?? 0) + 1;
    const about = { Description: Description ?? old?.Description, LastModifiedDate: Date.now() / 1000 };
    this.#parameters.set(Name, { Name, Value, Type, Version, Tier, ...about });
    return { Version, Tier };
  }

  #get(name = ''): StoredParameter {
    const parameter = this.#parameters.get(name);
    if (!parameter) throw new AwsError('ParameterNotFound');
    return parameter;
  }

  #where(test: (name: string) => boolean): StoredParameter[] {
    return [...this.#parameters.values()].filter(({ Name }) => test(Name));
  }
}

function checkName(name: string): void {
  const isWellFormed = /^(?:[\w.-]+|(?:\/[\w.-]+){1,15})$/.test(name) && !/^\/?(aws|ssm)/i.test(name);
  if (!isWellFormed || arnPrefix.length + name.length > 1011)
    throw invalid(`Invalid parameter name: ${name}`);
}

function withValue({ Description, Tier, ...parameter }: StoredParameter) {
  return { ...parameter, ARN: arnPrefix + parameter.Name };
}

function isUnder(name: string, path: string, recursive: boolean): boolean {
  const prefix = path.replace(/\/?$/, '/');
  return name.startsWith(prefix) && (recursive || !name.includes('/', prefix.length));
}

function passes(name: string, { Key, Option, Values = [] }: ParameterStringFilter): boolean {
  if (Key === 'Path') return Values.some((path) => isUnder(name, path, Option === 'Recursive'));
  if (Key !== 'Name')
    throw new AwsError('InvalidFilterKey', 'The local stand-in filters by Name and Path only.');
  return Values.some((value) => (Option === 'BeginsWith' ? name.startsWith(value) : name === value));
}

function page(all: object[], input: { MaxResults?: number; NextToken?: string }, limit: number) {
  const { MaxResults = 10, NextToken = '0' } = input;
  if (MaxResults < 1 || MaxResults > limit) throw invalid(`MaxResults must be from 1 to ${limit}.`);
  const end = Number(NextToken) + MaxResults;
  // As on AWS, a full page has a token even when the next one is empty.
  return {
    Parameters: all.slice(Number(NextToken), end),
    NextToken: end <= all.length ? String(end) : undefined,
  };
}
